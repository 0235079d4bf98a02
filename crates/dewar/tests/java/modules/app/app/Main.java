package app;

import java.util.ServiceLoader;
import java.util.function.Supplier;

/** Prints a service's greeting, this module's name, and whether java.lang is open to it. */
public class Main {
    public static void main(String[] args) {
        Module self = Main.class.getModule();
        System.out.println(ServiceLoader.load(Supplier.class).findFirst().get().get());
        System.out.println(self.getName());
        System.out.println(Object.class.getModule().isOpen("java.lang", self));
    }
}
