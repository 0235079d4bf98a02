import org.jsoup.Jsoup;
import org.jsoup.nodes.Document;

/** Parses, queries and prints a page with jsoup. */
public class JsoupPages {
    public static void main(String[] args) throws Exception {
        Words words = new Words(13);
        StringBuilder page = new StringBuilder("<html><body>");
        for (int i = 0; i < 2000; i++) {
            page.append("<div class=c%d><h2>%s</h2><p>%s &amp; <a href='/%s'>%s</a><ul><li>%s<li><b>%s</b></ul></div>"
                .formatted(i % 7, words.sentence(3), words.sentence(20), words.word(), words.word(), words.word(), i));
        }
        String html = page.toString();
        Loop.run(() -> {
            Document document = Jsoup.parse(html);
            int found = document.select("div.c3 a[href]").size() + document.select("li > b").text().length();
            return Loop.mix(found, document.outerHtml().hashCode());
        });
    }
}
