package boot;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;

/** Runs an application from the jars inside its own jar, through URLs of its own kind, as Spring Boot's launcher does. */
class Launcher {
    private static final class NestedJar extends URLStreamHandler {
        private final FileSystem entries;

        NestedJar(Path jar) throws IOException {
            entries = FileSystems.newFileSystem(jar);
        }

        @Override
        protected URLConnection openConnection(URL url) throws IOException {
            byte[] bytes = Files.readAllBytes(entries.getPath(url.getPath().split("!", 2)[1]));
            return new URLConnection(url) {
                @Override
                public void connect() {}

                @Override
                public InputStream getInputStream() {
                    return new ByteArrayInputStream(bytes);
                }
            };
        }
    }

    void main() throws Exception {
        var urls = new ArrayList<URL>();
        FileSystem outer = FileSystems.newFileSystem(Path.of(System.getProperty("java.class.path")));
        for (Path jar : Files.newDirectoryStream(outer.getPath("/lib"))) {
            urls.add(URL.of(URI.create("nested:" + jar + "!/"), new NestedJar(jar)));
        }
        var loader = new URLClassLoader(urls.toArray(URL[]::new));
        Thread.currentThread().setContextClassLoader(loader);
        loader.loadClass("shop.Application").getMethod("main", String[].class).invoke(null, (Object) new String[0]);
    }
}
