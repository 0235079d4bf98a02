import com.google.gson.Gson;
import java.util.ArrayList;
import java.util.List;

/** Writes objects as JSON with Gson, and reads them back. */
public class GsonRoundTrip {
    static class Post {
        int id;
        double score;
        String title;
        List<String> tags = new ArrayList<>();
    }

    public static void main(String[] args) throws Exception {
        Words words = new Words(11);
        Post[] posts = new Post[8000];
        for (int i = 0; i < posts.length; i++) {
            Post post = posts[i] = new Post();
            post.id = i;
            post.score = words.below(10_000) / 8.0;
            post.title = words.sentence(8);
            post.tags.addAll(List.of(words.word(), words.word(), words.word()));
        }
        Gson gson = new Gson();
        Loop.run(() -> {
            String json = gson.toJson(posts);
            long checksum = json.length();
            for (Post post : gson.fromJson(json, Post[].class)) {
                checksum = Loop.mix(checksum, post.id + (long) post.score + post.title.length() + post.tags.hashCode());
            }
            return checksum;
        });
    }
}
