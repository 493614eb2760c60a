import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * A Flink session cluster in one JVM, driven by flink.rs. Reads one command per line and answers "OK" or
 * "ERROR message". A command is a SQL statement or "RESET" (empty catalog, default settings, collected heap).
 */
public final class FlinkRunner {
    private static final Pattern SET = Pattern.compile("SET '(.+)' = '(.*)'");
    private static final Map<String, String> SETTINGS = Map.ofEntries(
            Map.entry("rest.address", "127.0.0.1"),
            Map.entry("rest.bind-address", "127.0.0.1"),
            Map.entry("rest.bind-port", "0"),
            Map.entry("jobmanager.bind-host", "127.0.0.1"),
            Map.entry("taskmanager.host", "127.0.0.1"),
            Map.entry("taskmanager.bind-host", "127.0.0.1"),
            Map.entry("taskmanager.memory.managed.size", "1g"),
            Map.entry("taskmanager.memory.network.min", "128m"),
            Map.entry("taskmanager.memory.network.max", "128m"),
            Map.entry("heartbeat.timeout", "10min"),
            Map.entry("slot.request.timeout", "30s"),
            Map.entry("restart-strategy.type", "none"),
            Map.entry("state.backend.type", "hashmap"),
            Map.entry("pipeline.object-reuse", "true"));

    private final MiniCluster cluster;
    private TableEnvironment tables;

    private FlinkRunner(int slots) throws Exception {
        cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(Configuration.fromMap(SETTINGS))
                .setCommonBindAddress("127.0.0.1")
                .setNumSlotsPerTaskManager(slots)
                .build());
        cluster.start();
    }

    private void reset() throws Exception {
        Configuration config = Configuration.fromMap(SETTINGS);
        config.setString("execution.target", "remote");
        config.setString("rest.port", String.valueOf(cluster.getRestAddress().get().getPort()));
        tables = TableEnvironment.create(config);
        System.gc();
    }

    /** Waits on the cluster itself, because the REST client would notice the end up to seconds late. */
    private void insert(String sql) throws Exception {
        JobID job = tables.executeSql(sql).getJobClient().orElseThrow().getJobID();
        cluster.requestJobResult(job).get().toJobExecutionResult(FlinkRunner.class.getClassLoader());
    }

    private void execute(String command) throws Exception {
        Matcher set = SET.matcher(command);
        if (command.equals("RESET")) {
            reset();
        } else if (set.matches()) {
            tables.getConfig().set(set.group(1), set.group(2));
        } else if (command.startsWith("INSERT ")) {
            insert(command);
        } else {
            tables.executeSql(command);
        }
    }

    public static void main(String[] args) throws Exception {
        try {
            FlinkRunner runner = new FlinkRunner(Integer.parseInt(args[0]));
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String command = input.readLine(); command != null; command = input.readLine()) {
                try {
                    runner.execute(command);
                    System.out.println("OK");
                } catch (Exception error) {
                    error.printStackTrace();
                    System.out.println("ERROR " + error.toString().replace('\n', ' '));
                }
            }
        } catch (Exception error) {
            error.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }
}
