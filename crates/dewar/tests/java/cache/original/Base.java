class Base {
    int inherited = 1;

    int total() {
        return inherited;
    }
}
