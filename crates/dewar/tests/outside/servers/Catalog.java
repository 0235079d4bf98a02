package site;

import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The application behind both servers, whose servlet interfaces have different names. */
final class Catalog {
    private record Item(int id, String name, long cents) {
        String json() {
            return "{\"id\":" + id + ",\"name\":\"" + name + "\",\"cents\":" + cents + "}";
        }
    }

    private static final List<Item> ITEMS =
            IntStream.range(0, 100).mapToObj(id -> new Item(id, "café " + id, id * 7919L % 1000)).toList();

    private Catalog() {}

    static String cheapest(String part) {
        return ITEMS.stream()
                .filter(item -> item.name().contains(part))
                .sorted(Comparator.comparingLong(Item::cents))
                .limit(10)
                .map(Item::json)
                .collect(Collectors.joining(",", "[", "]\n"));
    }
}
