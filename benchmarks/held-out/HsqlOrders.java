import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.Statement;

/** Fills, joins and empties a table in HyperSQL. */
public class HsqlOrders {
    public static void main(String[] args) throws Exception {
        Connection connection = DriverManager.getConnection("jdbc:hsqldb:mem:orders", "SA", "");
        Statement statement = connection.createStatement();
        statement.execute("create table orders (id int primary key, parent int, item varchar(40), amount int)");
        PreparedStatement insert = connection.prepareStatement("insert into orders values (?, ?, ?, ?)");
        Loop.run(() -> {
            Words words = new Words(17);
            for (int id = 0; id < 4000; id++) {
                insert.setInt(1, id);
                insert.setInt(2, words.below(4000));
                insert.setString(3, words.word());
                insert.setInt(4, words.below(100));
                insert.executeUpdate();
            }
            ResultSet rows = statement.executeQuery("select b.item, sum(a.amount) from orders a"
                + " join orders b on a.parent = b.id group by b.item order by b.item");
            long checksum = 0;
            while (rows.next()) {
                checksum = Loop.mix(checksum, rows.getString(1).hashCode() + rows.getLong(2));
            }
            return Loop.mix(checksum, statement.executeUpdate("delete from orders"));
        });
    }
}
