// The class file keeps its length.
class Rate {
    static int of(int amount) {
        return amount * 3;
    }
}
