import java.lang.classfile.ClassFile;
import java.lang.constant.ClassDesc;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;

/** {@code Jars write n} makes n jars of fifty classes in {@code lib}, and {@code Jars load n} loads five from each. */
final class Jars {
    public static void main(String[] args) throws Exception {
        long sum = 0;
        for (int jar = 0; jar < Integer.parseInt(args[1]); jar++) {
            if (args[0].equals("write")) {
                write(jar);
                continue;
            }
            for (int index = 0; index < 50; index += 10) {
                sum += Class.forName(name(jar, index)).getName().length();
            }
        }
        System.out.println(sum);
    }

    private static String name(int jar, int index) {
        return "library" + jar + ".Part" + index;
    }

    private static void write(int jar) throws Exception {
        Path file = Files.createDirectories(Path.of("lib")).resolve("library" + jar + ".jar");
        try (JarOutputStream out = new JarOutputStream(Files.newOutputStream(file))) {
            for (int index = 0; index < 50; index++) {
                out.putNextEntry(new JarEntry(name(jar, index).replace('.', '/') + ".class"));
                out.write(ClassFile.of().build(ClassDesc.of(name(jar, index)), type -> type.withFlags(ClassFile.ACC_PUBLIC)));
            }
        }
    }
}
