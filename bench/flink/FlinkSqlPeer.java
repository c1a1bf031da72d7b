import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** FlinkSqlPeer SQL_FILE VIEW hashmap|rocksdb IN_DIR WORK_DIR: runs the file, then writes that view's rows to WORK_DIR/out. */
public class FlinkSqlPeer {
  public static void main(String[] args) throws Exception {
    String script = Files.readString(Path.of(args[0])).replace("${input}", args[3]);
    String work = "file://" + args[4];

    Configuration config = new Configuration();
    config.setString("parallelism.default", "2");
    config.setString("state.backend.type", args[2]);
    config.setString("execution.checkpointing.interval", "1 s");
    config.setString("execution.checkpointing.incremental", "true");
    config.setString("execution.checkpointing.dir", work + "/checkpoints");
    config.setString("taskmanager.memory.managed.size", "1 gb");
    config.setString("pipeline.object-reuse", "true");
    config.setString("restart-strategy.type", "none");
    config.setString("table.local-time-zone", "UTC");
    // As the Nexmark suite has them.
    config.setString("table.exec.mini-batch.enabled", "true");
    config.setString("table.exec.mini-batch.allow-latency", "2 s");
    config.setString("table.exec.mini-batch.size", "50000");
    config.setString("table.optimizer.distinct-agg.split.enabled", "true");
    TableEnvironment tables = TableEnvironment.create(
        EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(config).build());

    for (String statement : script.split(";\\s*\n")) tables.executeSql(statement);
    TableResult job = tables.executeSql("CREATE TABLE results WITH ('connector' = 'filesystem', 'path' = '" + work
        + "/out', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601') AS SELECT * FROM " + args[1]);
    System.out.println("net_ms " + job.getJobClient().orElseThrow().getJobExecutionResult().get().getNetRuntime());
  }
}
