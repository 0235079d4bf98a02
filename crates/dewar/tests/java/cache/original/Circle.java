public class Circle extends Shape {
    @Override
    int corners() {
        return 0;
    }
}
