/** The objects that programs work on. */
public class Cell implements Cloneable {
    public int i;
    public long l;
    public float f;
    public double d;
    public byte b;
    public short s;
    public char c;
    public boolean z;
    public volatile int vi;
    public volatile long vl;
    public volatile double vd;
    public final int fixed;
    public Cell next;
    public Object any;

    public static final class Big extends Cell {
        final int extra;

        public Big(int i, Cell next) {
            super(i, 3, next);
            extra = ~i;
        }

        @Override
        public int weight() {
            return extra + b;
        }
    }

    public Cell(int i, long l, Cell next) {
        this.i = i;
        this.l = l;
        this.next = next;
        fixed = i + 1;
    }

    public int weight() {
        return i;
    }

    public Cell copy() {
        try {
            return (Cell) clone();
        } catch (CloneNotSupportedException impossible) {
            throw new AssertionError(impossible);
        }
    }

    int digest() {
        int digest = ((((i * 31 + Long.hashCode(l)) * 31 + Float.hashCode(f)) * 31 + Double.hashCode(d)) * 31 + b) * 31;
        digest = (((digest + s) * 31 + c) * 31 + (z ? 1 : 0)) * 31 + fixed;
        return ((digest * 31 + vi) * 31 + Long.hashCode(vl)) * 31 + Double.hashCode(vd);
    }
}
