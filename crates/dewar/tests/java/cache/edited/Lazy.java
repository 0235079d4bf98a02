class Lazy {
    static {
        System.out.println("initialized");
    }

    static int get() {
        return 1;
    }
}
