import elsewhere.Home;

/** Method selection and type checks, at call sites that see one, two and many classes. */
public class Dispatch {
    interface Top {
        default int value() {
            return secret();
        }

        private int secret() {
            return 1;
        }

        static int helper() {
            return 9;
        }

        @Override
        String toString();
    }

    interface Left extends Top {
        @Override
        default int value() {
            return 2;
        }
    }

    interface Right extends Top {}

    static class OnlyTop implements Right {}

    static class Diamond implements Right, Left {}

    static class Plain {
        public int value() {
            return 3;
        }
    }

    static class ClassWins extends Plain implements Left {}

    static class CallsSuper extends OnlyTop implements Left {
        @Override
        public int value() {
            return Left.super.value() + super.value() + 1;
        }
    }

    abstract static class Undeclared implements Right {}

    static class Declares extends Undeclared {
        @Override
        public int value() {
            return 5;
        }
    }

    static class Outsider extends Home {
        int secret() {
            return 3;
        }
    }

    static class Overrider extends Home.Widened {
        @Override
        public int secret() {
            return 4;
        }
    }

    static class Level0 {
        int initial = depth();

        int depth() {
            return 0;
        }

        private int own() {
            return 10;
        }

        Object covariant() {
            return 0;
        }
    }

    static class Level1 extends Level0 {
        @Override
        int depth() {
            return super.depth() + 1;
        }

        int own() {
            return 11;
        }

        @Override
        String covariant() {
            return "narrower";
        }
    }

    // Deeper than a superclass display.
    static class Level2 extends Level1 {}
    static class Level3 extends Level2 {}
    static class Level4 extends Level3 {}
    static class Level5 extends Level4 {}
    static class Level6 extends Level5 {}
    static class Level7 extends Level6 {}
    static class Level8 extends Level7 {}
    static class Level9 extends Level8 {}
    static class Level10 extends Level9 implements Left {}
    static class Sibling10 extends Level9 {}

    static class Level11 extends Level10 {
        @Override
        int depth() {
            return super.depth() + 10;
        }
    }

    static int call(Top receiver) {
        return receiver.value();
    }

    static int kinds(Object object) {
        return (object instanceof Level1 ? 1 : 0) | (object instanceof Level10 ? 2 : 0)
            | (object instanceof Top ? 4 : 0) | (object instanceof Level9[] ? 8 : 0)
            | (object instanceof Top[] ? 16 : 0);
    }

    static Level10 cast(Object object) {
        return (Level10) object;
    }

    static void selection(Level0 deep, Undeclared undeclared) {
        Check.equal(11, deep.depth());
        Check.equal(11, deep.initial);
        Check.equal(10, deep.own());
        Check.equal("narrower", deep.covariant());
        Check.equal(5, undeclared.value());
        Check.equal(9, Top.helper());
        Check.equal(1, new Outsider().callSecret());
        Check.equal(3, new Outsider().secret());
        Check.equal(4, new Overrider().callSecret());
    }

    public static void main(String[] args) {
        Top[] receivers = {new OnlyTop(), new Diamond(), new ClassWins(), new CallsSuper(), new Declares()};
        for (int classes : new int[] {1, 2, 5}) {
            for (int round = 0; round < Check.HOT; round++)
                Check.equal(round % classes + 1, call(receivers[round % classes]));
        }
        Check.contains(receivers[0].toString(), "Dispatch$OnlyTop@");

        Object[] objects = {
            null, new Level0(), new Sibling10(), new Level11(), new Level11[0], new Left[0], new int[0]};
        int[] kinds = {0, 0, 1, 7, 24, 16, 0};
        for (int round = 0; round < Check.HOT; round++) {
            Check.equal(kinds[round % kinds.length], kinds(objects[round % kinds.length]));
            selection(cast(objects[3]), new Declares());
        }
        Check.that(cast(null) == null);
        Check.fails(ClassCastException.class, () -> cast(new Sibling10()));
        Check.fails(NullPointerException.class, () -> call(null));
        Check.done();
    }
}
