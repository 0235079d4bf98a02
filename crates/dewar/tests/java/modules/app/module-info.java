module app {
    requires greeting;
    uses java.util.function.Supplier;
}
