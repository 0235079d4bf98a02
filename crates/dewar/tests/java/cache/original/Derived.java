class Derived extends Base {
    final int own;

    Derived(int own) {
        this.own = own;
    }

    @Override
    int total() {
        return own + inherited + super.total();
    }
}
