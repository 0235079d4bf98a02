abstract class Shape {
    int corners() {
        return 4;
    }
}
