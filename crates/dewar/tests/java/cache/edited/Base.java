class Base {
    long before = -1;
    Object other = this;
    int inherited = 2;

    int first() {
        return -1;
    }

    int total() {
        return inherited;
    }
}
