interface Paid {
    default int pay() {
        return 1;
    }
}
