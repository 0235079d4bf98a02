import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** Reads from a mapping of the file that the first argument names, after truncating it. */
public class TruncatedFile {
    public static void main(String[] args) throws Exception {
        try (FileChannel file = FileChannel.open(Path.of(args[0]), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            ByteBuffer buffer = file.map(FileChannel.MapMode.READ_WRITE, 0, 1 << 16);
            file.truncate(0);
            if (args[1].equals("bulk")) buffer.get(new byte[1 << 16]);
            else System.out.println(buffer.getInt(8192));
        }
    }
}
