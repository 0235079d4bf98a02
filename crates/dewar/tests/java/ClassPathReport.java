import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;

/**
 * Loads the named classes, and prints all that can be told of where each came from. They come from the class path, or
 * from URLClassLoaders over the property "urls". The argument "close" closes the last of them.
 */
public class ClassPathReport {
    static final List<ProtectionDomain> DOMAINS = new ArrayList<>();

    public static void main(String[] names) throws Exception {
        ClassLoader loader = ClassLoader.getSystemClassLoader();
        if (System.getProperty("urls") instanceof String paths) {
            var urls = new ArrayList<URL>();
            for (String path : paths.split(":")) {
                urls.add(Path.of(path).toUri().toURL());
            }
            // The first URL gets a loader of its own, so that the other has one to delegate to.
            loader = new URLClassLoader("parent", new URL[] {urls.removeFirst()}, loader);
            loader = new URLClassLoader("child", urls.toArray(URL[]::new), loader);
        }
        for (String name : names) {
            if (!name.equals("close")) {
                System.out.println(name + ": " + describe(loader, name));
            } else if (loader instanceof URLClassLoader closeable) {
                closeable.close();
            }
        }
    }

    static String describe(ClassLoader loader, String name) throws IllegalAccessException {
        Class<?> type;
        try {
            type = loader.loadClass(name);
        } catch (ClassNotFoundException | SecurityException refusal) {
            return refusal + " at " + refusal.getStackTrace()[0] + " from " + refusal.getStackTrace()[1];
        } catch (LinkageError error) {
            return error.getClass().getName();
        }
        ProtectionDomain domain = type.getProtectionDomain();
        if (!DOMAINS.contains(domain)) {
            DOMAINS.add(domain);
        }
        String from;
        try {
            from = (String) type.getField("FROM").get(null);
        } catch (NoSuchFieldException absent) {
            from = type.getModule().getName();
        }
        return "%s, by %s, domain %d at %s, version %s, sealed %b, signed %b".formatted(from,
                type.getClassLoader() == null ? "boot" : type.getClassLoader().getName(), DOMAINS.indexOf(domain),
                domain.getCodeSource() == null ? null : domain.getCodeSource().getLocation(),
                type.getPackage().getImplementationVersion(), type.getPackage().isSealed(), type.getSigners() != null);
    }
}
