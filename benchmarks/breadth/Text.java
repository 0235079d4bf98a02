import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Locale;
import java.util.concurrent.Callable;

/** Building, formatting, searching and parsing strings. The size counts words or numbers. */
final class Text {
    static Callable<Long> builder(int size) {
        String[] words = Breadth.words(size);
        return () -> {
            StringBuilder all = new StringBuilder();
            long sum = 0;
            for (int i = 0; i < size; i++) {
                all.append(words[i]).append(' ').append(i);
                sum += new StringBuilder().append(words[i]).append('=').append(i).toString().length();
            }
            return sum + all.toString().hashCode();
        };
    }

    static Callable<Long> concatenation(int size) {
        String[] words = Breadth.words(size);
        return () -> {
            long sum = 0;
            for (int i = 0; i < size; i++) {
                sum += ("word " + i + " is " + words[i] + ", at " + 1000L * i + '.').hashCode();
            }
            return sum;
        };
    }

    static Callable<Long> formatting(int size) {
        String[] words = Breadth.words(size);
        return () -> {
            long sum = 0;
            for (int i = 0; i < size; i++) {
                sum += String.format(Locale.ROOT, "%-10s %5d %08x %.2f", words[i], i, i, i / 7.0).hashCode();
                sum += DateTimeFormatter.ISO_DATE_TIME.format(Instant.ofEpochSecond(86_399L * i).atZone(ZoneOffset.UTC)).hashCode();
            }
            return sum;
        };
    }

    static Callable<Long> numbers(int size) {
        return () -> {
            long sum = 0;
            BigDecimal total = BigDecimal.ZERO;
            for (int i = 0; i < size; i++) {
                sum += Long.parseLong(Long.toString(7919L * i)) + (long) Double.parseDouble(Double.toString(i * 0.37));
                total = total.add(new BigDecimal(i + ".25").divide(BigDecimal.valueOf(3), 2, RoundingMode.HALF_EVEN));
            }
            return sum + total.longValue();
        };
    }

    static Callable<Long> searching(int size) {
        String latin = String.join(" ", Breadth.words(size));
        String[] texts = {latin, latin.replace('q', 'ж')};
        return () -> {
            long sum = 0;
            for (String text : texts) {
                for (String word : text.split(" ")) {
                    sum += word.toUpperCase(Locale.ROOT).indexOf('E') + word.compareTo("middle") + word.substring(1).trim().length();
                    sum += (word.startsWith("a") ? 1 : 0) + (word.equalsIgnoreCase("ab") ? 2 : 0) + (word.contains("st") ? 4 : 0);
                }
                sum += text.replace("ab", "xyz").length() + text.lastIndexOf("zzzz") + text.chars().filter(Character::isLetter).count();
            }
            return sum;
        };
    }

    static Callable<Long> charsets(int size) {
        String latin = String.join(" ", Breadth.words(size));
        String[] texts = {latin, latin.replace('e', 'é'), latin.replace('q', 'ж')};
        return () -> {
            long sum = 0;
            for (String text : texts) {
                sum += new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8).length();
                sum += StandardCharsets.UTF_8.decode(StandardCharsets.UTF_8.encode(text)).length();
                sum += new String(text.toCharArray()).length();
            }
            return sum;
        };
    }

    static Callable<Long> interning(int size) {
        String[] words = Breadth.words(size);
        return () -> {
            long sum = 0;
            for (int i = 0; i < size; i++) {
                sum += (words[i] + i % 100).intern().length();
            }
            return sum;
        };
    }
}
