class Account {
    int balance = 1;
}
