import static java.lang.classfile.ClassFile.ACC_PUBLIC;
import static java.lang.classfile.ClassFile.ACC_STATIC;
import static java.lang.constant.ConstantDescs.MTD_void;

import java.lang.classfile.ClassBuilder;
import java.lang.module.Configuration;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.lang.module.ModuleReader;
import java.lang.module.ModuleReference;
import java.lang.reflect.InvocationTargetException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** The boot layer, and the VM's checks of readability and exports in a layer made at run time. */
public class Modules {
    static ModuleFinder finder(ModuleDescriptor... descriptors) {
        Set<ModuleReference> references = new HashSet<>();
        for (ModuleDescriptor descriptor : descriptors) {
            references.add(new ModuleReference(descriptor, null) {
                @Override
                public ModuleReader open() {
                    throw new UnsupportedOperationException();
                }
            });
        }
        return new ModuleFinder() {
            @Override
            public Optional<ModuleReference> find(String name) {
                return references.stream().filter(reference -> reference.descriptor().name().equals(name)).findAny();
            }

            @Override
            public Set<ModuleReference> findAll() {
                return references;
            }
        };
    }

    static Consumer<ClassBuilder> mentions(String target) {
        return builder -> builder.withMethodBody("run", MTD_void, ACC_PUBLIC | ACC_STATIC,
            code -> code.ldc(Generated.type(target)).return_());
    }

    /** Whether a new class in the module {@code app} may refer to the target. */
    static boolean reaches(Generated loader, String target) throws Exception {
        String name = "app.Probe" + probes++;
        try {
            loader.addClass(name, mentions(target)).loadClass(name).getMethod("run").invoke(null);
            return true;
        } catch (InvocationTargetException wrapped) {
            Check.that(wrapped.getCause() instanceof IllegalAccessError);
            return false;
        }
    }

    static int probes;

    public static void main(String[] args) throws Exception {
        Module base = Object.class.getModule();
        Check.that(base.getName().equals("java.base") && base.getLayer() == ModuleLayer.boot()
            && int.class.getModule() == base);
        Check.that(!Modules.class.getModule().isNamed() && base.isExported("java.lang") && !base.isOpen("java.lang"));
        Check.equal("java.logging", Class.forName("java.util.logging.Level").getModule().getName());
        Check.equal("java.lang", String.class.getPackage().getName());

        ModuleFinder finder = finder(
            ModuleDescriptor.newModule("app").requires("lib").exports("app").build(),
            ModuleDescriptor.newModule("lib").exports("lib.api").exports(Set.of(), "lib.friends", Set.of("app"))
                .exports(Set.of(), "lib.others", Set.of("far")).packages(Set.of("lib.inside")).build(),
            ModuleDescriptor.newModule("far").exports("far").build());
        Configuration configuration =
            ModuleLayer.boot().configuration().resolve(finder, ModuleFinder.of(), Set.of("app", "far"));
        Generated loader = new Generated();
        ModuleLayer.Controller controller =
            ModuleLayer.defineModules(configuration, List.of(ModuleLayer.boot()), _ -> loader);
        for (String name : List.of("lib.api.A", "lib.friends.A", "lib.others.A", "lib.inside.A", "far.A"))
            loader.addClass(name, _ -> {});
        Module app = controller.layer().findModule("app").get(), lib = loader.loadClass("lib.api.A").getModule();
        Check.equal("lib", lib.getName());

        Check.that(reaches(loader, "lib.api.A") && reaches(loader, "lib.friends.A"));
        Check.that(!reaches(loader, "lib.others.A") && !reaches(loader, "lib.inside.A"));
        Check.that(
            !reaches(loader, "far.A") && !reaches(loader, "Check") && !reaches(loader, "java.util.logging.Level"));
        controller.addExports(lib, "lib.inside", app).addReads(app, controller.layer().findModule("far").get())
            .addReads(app, Check.class.getModule());
        Check.that(reaches(loader, "lib.inside.A") && reaches(loader, "far.A") && reaches(loader, "Check"));
        Check.fails(
            LayerInstantiationException.class, () -> ModuleLayer.boot().defineModules(configuration, _ -> loader));
        Check.done();
    }
}
