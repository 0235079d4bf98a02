class Tool {
    static class Saw extends Tool {}

    static Tool[] rack() {
        return new Saw[1];
    }
}
