final class Tool {
    static Tool[] rack() {
        return new Tool[1];
    }
}
