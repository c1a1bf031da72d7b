// Three nodes, so three processes, each of which kills itself once while trees are pending.
import { existsSync, writeFileSync } from "node:fs";
import { fileSink } from "millrace";
import { topology } from "millrace/topology";

const MESSAGES = 6000;

function dieOnce(role) {
  if (existsSync(`${role}.died`)) return;
  writeFileSync(`${role}.died`, String(process.pid));
  process.kill(process.pid, "SIGKILL");
}

// No timeout comes to the rescue within the test: each death has to be noticed.
const app = topology("killed", { timeout: "10m", minPending: 1000, maxPending: 1000 });

const count = (task) => {
  let last = task.resumeAfter ?? 0;
  return {
    next: () => (last < MESSAGES ? task.emit(++last, last) : task.end()),
    ack: (id) => id > 1500 && dieOnce("spout"),
  };
};
const numbers = app.spout("numbers", count, { node: "spout" });

const split = (task) => ({
  async execute(number) {
    task.emit(number, { n: number.value, half: 0 });
    if (number.value === 3500) dieOnce("bolt");
    while (number.value === 5000 && !existsSync("acker.died")) {
      writeFileSync("acker.due", "");
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
    task.emit(number, { n: number.value, half: 1 });
  },
});
numbers
  .shuffle()
  .bolt("split", split, { tasks: 2, node: "bolt" })
  .write("halves", fileSink("halves.ndjson"), { node: "bolt" });

// It gets no tuple, so all that its process does for the job is to host an acker.
const bystander = () => ({ execute() {}, tick: () => existsSync("acker.due") && dieOnce("acker") });
numbers.rejects.global().bolt("bystander", bystander, { tick: 20, node: "acker" });

export default app;
