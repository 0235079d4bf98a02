class Account {
    private int balance = 1;
}
