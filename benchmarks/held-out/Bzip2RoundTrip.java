import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorInputStream;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorOutputStream;

/** Compresses and expands text with Commons Compress. */
public class Bzip2RoundTrip {
    public static void main(String[] args) throws Exception {
        byte[] text = new Words(7).sentence(30_000).getBytes(StandardCharsets.UTF_8);
        Loop.run(() -> {
            ByteArrayOutputStream packed = new ByteArrayOutputStream();
            try (BZip2CompressorOutputStream out = new BZip2CompressorOutputStream(packed, 3)) {
                out.write(text);
            }
            byte[] unpacked = new BZip2CompressorInputStream(new ByteArrayInputStream(packed.toByteArray())).readAllBytes();
            return Loop.mix(packed.size(), Arrays.hashCode(unpacked));
        });
    }
}
