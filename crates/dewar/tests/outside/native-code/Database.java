import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import org.sqlite.Function;

/** sqlite-jdbc: text, blobs, errors, and a function in Java that SQLite calls for each row. */
public class Database {
    public static void main(String[] args) throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:sqlite:shop.db");
            Statement statement = connection.createStatement()) {
            Function.create(connection, "reversed", new Function() {
                @Override
                protected void xFunc() throws SQLException {
                    result(new StringBuilder(value_text(0)).reverse().toString());
                }
            });
            statement.execute("create table item (id integer primary key, name text, price real, picture blob)");
            connection.setAutoCommit(false);
            try (PreparedStatement insert = connection.prepareStatement("insert into item values (?, ?, ?, ?)")) {
                for (int id = 0; id < 50_000; id++) {
                    insert.setInt(1, id);
                    insert.setString(2, "café 😀 " + id);
                    insert.setDouble(3, id / 8.0);
                    insert.setBytes(4, new byte[id % 100]);
                    insert.executeUpdate();
                }
            }
            connection.commit();
            String totals = "select count(*), max(reversed(name)), sum(price), sum(length(picture)) from item";
            try (ResultSet row = statement.executeQuery(totals)) {
                System.out.println(row.getInt(1) + " " + row.getString(2) + " " + row.getDouble(3) + " " + row.getLong(4));
            }
            statement.execute("insert into item (id) values (1)");
        } catch (SQLException e) {
            System.out.println(e.getMessage());
        }
    }
}
