package sums;

import java.util.stream.LongStream;

class Sums {
    static long ofSquares(int count) {
        return LongStream.rangeClosed(1, count).map(n -> n * n).sum();
    }

    void main() {
        IO.println("The squares add up to " + ofSquares(1_000_000));
    }
}
