class Kennel {
    static Animal adopt() {
        return new Dog();
    }
}
