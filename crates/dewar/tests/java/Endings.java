import jdk.internal.misc.Signal;

/** The ways in which a process ends. The argument picks one; the test checks the output and the exit status. */
public class Endings {
    static void sendToSelf(String signal) throws Exception {
        new ProcessBuilder("sh", "-c", "kill -" + signal + " " + ProcessHandle.current().pid()).start().waitFor();
        Thread.sleep(Long.MAX_VALUE);
    }

    static void spin() {
        while (true) Thread.onSpinWait();
    }

    static void outlive(Thread main) {
        try {
            main.join();
        } catch (InterruptedException unexpected) {
            throw new AssertionError(unexpected);
        }
        System.out.println("outlived main");
    }

    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread main = Thread.currentThread();
        switch (args[0]) {
            case "return" -> Thread.ofPlatform().daemon().start(Endings::spin);
            case "outlive" -> new Thread(() -> outlive(main)).start();
            case "exit" -> System.exit(42);
            case "exit-from-thread" -> {
                new Thread(() -> System.exit(-1)).start();
                spin();
            }
            case "halt" -> Runtime.getRuntime().halt(3);
            case "uncaught" -> {
                new Thread(() -> outlive(main)).start();
                throw new IllegalStateException("outer", new Error("inner"));
            }
            case "uncaught-in-thread" -> new Thread(() -> Check.that(false), "worker").start();
            case "terminate" -> sendToSelf("TERM");
            case "handle" -> {
                Check.equal(new Signal("CHLD").getNumber(), new Signal("CLD").getNumber());
                Signal.handle(new Signal("USR1"), signal -> System.exit(signal.getNumber()));
                sendToSelf("USR1");
            }
            default -> throw new IllegalArgumentException(args[0]);
        }
    }
}
