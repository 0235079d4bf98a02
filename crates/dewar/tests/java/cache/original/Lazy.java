class Lazy {
    static int get() {
        return 1;
    }
}
