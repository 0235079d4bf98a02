import java.util.ArrayList;
import java.util.List;

/** A thread whose failure reaches whoever waits for it. */
final class Task extends Thread {
    private final Check.Action action;
    private Throwable failure;

    private Task(Check.Action action) {
        this.action = action;
    }

    static Task of(Check.Action action) {
        Task task = new Task(action);
        task.setDaemon(true);
        task.start();
        return task;
    }

    static void inParallel(int count, Check.Action action) throws InterruptedException {
        List<Task> tasks = new ArrayList<>();
        for (int i = 0; i < count; i++) tasks.add(of(action));
        for (Task task : tasks) task.finish();
    }

    @Override
    public void run() {
        try {
            action.run();
        } catch (Throwable thrown) {
            failure = thrown;
        }
    }

    Task reaches(State state) throws InterruptedException {
        Check.eventually(() -> getState() == state);
        return this;
    }

    void finish() throws InterruptedException {
        join();
        if (failure != null) throw new AssertionError(failure);
    }
}
