package dewar.jvmci;

import jdk.vm.ci.services.JVMCIServiceLocator;

/** How JVMCI finds the compiler. Constructing it opens JVMCI's packages to this one. */
public final class Locator extends JVMCIServiceLocator {
    /** Called by the service loader. */
    public Locator() {}

    @Override
    protected <S> S getProvider(Class<S> service) {
        return service.isInstance(Compiler.INSTANCE) ? service.cast(Compiler.INSTANCE) : null;
    }
}
