/** Prints its arguments, one a line. An argument {@code $name} stands for that system property. */
public class Echo {
    public static void main(String[] args) {
        for (String argument : args) {
            System.out.println(argument.startsWith("$") ? System.getProperty(argument.substring(1)) : argument);
        }
    }
}
