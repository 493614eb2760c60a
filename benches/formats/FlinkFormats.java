import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.runtime.connector.sink.SinkRuntimeProviderContext;
import org.apache.flink.table.runtime.connector.source.ScanRuntimeProviderContext;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/**
 * Times one of Flink's formats for main.rs. Takes its name, a row type, and a file with a message on each line.
 * Prints the nanoseconds to read all the messages, and then to write them.
 */
public final class FlinkFormats {
    /** Long enough for the JIT compiler to finish. */
    private static final long PATIENCE_NANOS = 4_000_000_000L;

    private static long fastest(Callable<?> run) throws Exception {
        long best = Long.MAX_VALUE;
        for (long start = System.nanoTime(); System.nanoTime() - start < PATIENCE_NANOS;) {
            long began = System.nanoTime();
            run.call();
            best = Math.min(best, System.nanoTime() - began);
        }
        return best;
    }

    public static void main(String[] args) throws Exception {
        ClassLoader loader = FactoryUtil.class.getClassLoader();
        DataType type = TypeConversions.fromLogicalToDataType(LogicalTypeParser.parse(args[1], loader));
        List<byte[]> messages = Files.readAllLines(Path.of(args[2])).stream()
                .map(line -> line.getBytes(StandardCharsets.UTF_8)).toList();
        var decoder = FactoryUtil.discoverFactory(loader, DeserializationFormatFactory.class, args[0])
                .createDecodingFormat(null, new Configuration())
                .createRuntimeDecoder(ScanRuntimeProviderContext.INSTANCE, type);
        var encoder = FactoryUtil.discoverFactory(loader, SerializationFormatFactory.class, args[0])
                .createEncodingFormat(null, new Configuration())
                .createRuntimeEncoder(new SinkRuntimeProviderContext(false), type);
        decoder.open(null);
        encoder.open(null);
        List<RowData> rows = new ArrayList<>();
        var collector = new ListCollector<>(rows);
        System.out.println(fastest(() -> {
            rows.clear();
            for (byte[] message : messages) {
                decoder.deserialize(message, collector);
            }
            return rows;
        }));
        if (rows.size() != messages.size()) {
            throw new IllegalStateException("a message gave no row");
        }
        System.out.println(fastest(() -> rows.stream().map(encoder::serialize).toList()));
    }
}
