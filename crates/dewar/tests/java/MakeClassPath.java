import static java.lang.constant.ConstantDescs.CD_String;
import static java.nio.file.StandardOpenOption.APPEND;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.classfile.ClassFile;
import java.lang.classfile.attribute.ConstantValueAttribute;
import java.lang.constant.ClassDesc;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.zip.CRC32;

/** Writes the jars and folders that {@link ClassPathReport} is tried on. Each class has a constant, FROM. */
public class MakeClassPath {
    public static void main(String[] args) throws IOException {
        jar("base.jar", "", "r/A", "r/B");
        jar("first.jar", "Implementation-Version: 1\n", "p/A", "p/B", "p/C", "Plain", "Other");
        jar("second.jar", "Implementation-Version: 2\n", "p/A", "p/B", "p/C", "p/D", "p/E", "q/A", "q/B");
        jar("sealed.jar", "Sealed: true\n", "p/S", "p/T", "p/U");
        jar("unsigned.jar", "", "p/X", "p/Y", "p/Z");
        jar("pointer.jar", "Class-Path: missing.jar second.jar folder/\n", "p/A");
        jar("releases.jar", "Multi-Release: true\n", "p/A", "p/B", "p/C", "p/D", "META-INF/versions/11/p/B",
                "META-INF/versions/99/p/C", "META-INF/versions/17/p/E");
        jar("stored.jar", "", "p/A", "p/B", "p/C");
        jar("faulty.jar", "", "p/A", "p/B", "p/Cut", "p/Misnamed", "p/Orphan", "java/lang/Bad", "java/sql/Date");
        jar("edit-1.jar", "", "p/A", "p/B", "p/C");
        jar("edit-2.jar", "", "p/A", "p/B", "p/C");
        Files.writeString(Path.of("prefixed.jar"), "#!/bin/sh\n");
        Files.write(Path.of("prefixed.jar"), Files.readAllBytes(Path.of("first.jar")), APPEND);
        for (String name : new String[] {"p/B", "p/F", "p/G", "p/Grüße"}) {
            Path file = Path.of("folder", name + ".class");
            Files.createDirectories(file.getParent());
            Files.write(file, bytes(name, "folder"));
        }
    }

    static void jar(String file, String attributes, String... entries) throws IOException {
        var manifest = new Manifest(new ByteArrayInputStream(("Manifest-Version: 1.0\n" + attributes).getBytes()));
        try (var jar = new JarOutputStream(Files.newOutputStream(Path.of(file)), manifest)) {
            for (String path : entries) {
                byte[] bytes = bytes(path.replaceFirst("META-INF/versions/\\d+/", ""), file + " " + path);
                var entry = new JarEntry(path + ".class");
                if (file.equals("stored.jar")) {
                    var checksum = new CRC32();
                    checksum.update(bytes);
                    entry.setMethod(JarEntry.STORED);
                    entry.setSize(bytes.length);
                    entry.setCrc(checksum.getValue());
                }
                // Without compression, the two editions have one size.
                jar.setLevel(file.startsWith("edit") ? 0 : 6);
                jar.putNextEntry(entry);
                jar.write(bytes);
            }
        }
    }

    static byte[] bytes(String name, String from) {
        byte[] bytes = ClassFile.of().build(ClassDesc.ofInternalName(name.replace("Misnamed", "Named")), type -> {
            type.withFlags(ClassFile.ACC_PUBLIC).withField("FROM", CD_String, field -> field
                    .withFlags(ClassFile.ACC_PUBLIC | ClassFile.ACC_STATIC | ClassFile.ACC_FINAL)
                    .with(ConstantValueAttribute.of(from)));
            if (name.endsWith("Orphan")) {
                type.withSuperclass(ClassDesc.of("p.Missing"));
            }
        });
        return name.endsWith("Cut") ? Arrays.copyOf(bytes, 40) : bytes;
    }
}
