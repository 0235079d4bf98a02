module greeting {
    provides java.util.function.Supplier with greeting.Hello;
}
