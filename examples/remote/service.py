"""The same service as service.ts. It needs grpcio and protobuf, and the messages that protoc generates:

    protoc -I proto/millrace/v1 --python_out=examples/remote computation.proto
    python3 examples/remote/service.py [HOST:PORT]
"""
import json
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import computation_pb2 as pb
import grpc

QUIET_MS = 3_600_000


def handle(key, state, item, result):
    """Runs one record or timer, and returns the key's new state."""
    if item.HasField("timer"):
        result.outputs.add(value_json=state.decode())
        return b""
    burst = json.loads(state) if state else {"customer": key, "calls": 0, "cents": 0}
    burst["calls"] += 1
    burst["cents"] += json.loads(item.value_json)["cents"]
    result.timers.add(tag="quiet", time_ms=item.timestamp_ms + QUIET_MS)
    return json.dumps(burst).encode()


def process(request, context):
    if not request.ordered:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, "use remote(address, { ordered: true })")
    response = pb.ProcessResponse()
    for work in request.keys:
        done = response.keys.add(key=work.key, state=work.state)
        for item in work.inputs:
            result = done.results.add()
            try:
                done.state = handle(work.key, done.state, item, result)
            except Exception as error:
                result.error.message = repr(error)
                result.error.stack = traceback.format_exc()
    return response


method = grpc.unary_unary_rpc_method_handler(process, pb.ProcessRequest.FromString, pb.ProcessResponse.SerializeToString)
service = grpc.method_handlers_generic_handler("millrace.v1.Computation", {"Process": method})
server = grpc.server(ThreadPoolExecutor(4), [service])
address = sys.argv[1] if len(sys.argv) > 1 else "127.0.0.1:7500"
port = server.add_insecure_port(address)
server.start()
print(f"listening on {address.rpartition(':')[0]}:{port}", flush=True)
server.wait_for_termination()
