class Animal {
    int legs() {
        return 4;
    }
}
