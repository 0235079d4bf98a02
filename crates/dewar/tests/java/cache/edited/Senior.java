interface Senior extends Paid {
    @Override
    default int pay() {
        return 2;
    }
}
