import java.lang.module.Configuration;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ResolvedModule;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.Predicate;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/** Prints what a program can see of the boot layer and the built-in loaders, or with an argument, identity hashes. */
public class BootLayer {
    static final ModuleLayer LAYER = ModuleLayer.boot();
    static final Module OWN = BootLayer.class.getModule();
    static final Module BASE = Object.class.getModule();

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            Runnable print = new Runnable() {
                @Override
                public void run() {
                    System.out.println(new Object().hashCode());
                }
            };
            print.run();
            new Thread(print).start();
            return;
        }
        System.gc();
        LAYER.modules().stream().sorted(Comparator.comparing(Module::getName)).forEach(BootLayer::describe);
        identities();
        loaders();
        print("options", System.getProperties().stringPropertyNames().stream().filter(key -> key.startsWith("jdk.module.")));
        System.out.println("unnamed has native access: " + OWN.isNativeAccessEnabled());
        try {
            System.out.println("internals are open: " + jdk.internal.misc.VM.isBooted());
        } catch (IllegalAccessError error) {
            System.out.println("internals are closed");
        }
    }

    static void print(String label, Stream<?> items) {
        System.out.println(label + ": " + items.map(String::valueOf).sorted().toList());
    }

    static void describe(Module module) {
        ClassLoader loader = module.getClassLoader();
        ResolvedModule resolved = LAYER.configuration().findModule(module.getName()).orElseThrow();
        System.out.println(module.getDescriptor().toNameAndVersion() + " " + resolved.reference().location() + " "
                + (loader == null ? "boot" : loader.getName()) + " " + module.isNativeAccessEnabled());
        print(" reads", Stream.concat(LAYER.modules().stream(), Stream.of(OWN)).filter(module::canRead).map(Module::getName));
        packages(" exports", module, name -> module.isExported(name, OWN));
        packages(" exports to java.base", module, name -> module.isExported(name, BASE));
        packages(" opens", module, name -> module.isOpen(name, OWN));
    }

    static void packages(String label, Module module, Predicate<String> test) {
        print(label, module.getPackages().stream().filter(test));
    }

    static void identities() {
        ModuleDescriptor base = BASE.getDescriptor();
        ModuleDescriptor.Requires onBase = LAYER.findModule("java.xml").orElseThrow().getDescriptor().requires().iterator().next();
        System.out.println(List.of(
                BASE.getName() == "java.base",
                LAYER.parents().getFirst() == ModuleLayer.empty(),
                LAYER.configuration().parents().getFirst() == Configuration.empty(),
                base.requires() == Set.<ModuleDescriptor.Requires>of(),
                onBase.modifiers().contains(ModuleDescriptor.Requires.Modifier.MANDATED),
                Integer.valueOf(127) == Integer.valueOf(127),
                Integer.valueOf(500) == Integer.valueOf(500)));
    }

    static void loaders() throws Exception {
        ClassLoader application = ClassLoader.getSystemClassLoader();
        System.out.println(application.getParent() == ClassLoader.getPlatformClassLoader());
        System.out.println(application.getResource("BootLayer.class"));
        System.out.println(application.getResource("java/lang/Object.class"));
        System.out.println(Class.forName("java.sql.Date").getClassLoader().getName());
        print("tools", ServiceLoader.load(ToolProvider.class).stream().map(provider -> provider.type().getName()));
        print("packages", Arrays.stream(Package.getPackages()).map(Package::getName).filter(name -> name.contains("logging")));
        System.out.println(java.util.logging.Level.INFO.getClass().getPackage().isSealed());
        System.out.println(Thread.currentThread().getStackTrace()[0].getModuleVersion());
    }
}
