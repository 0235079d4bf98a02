class Rate {
    static int of(int amount) {
        return amount * 2;
    }
}
