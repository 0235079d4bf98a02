import java.awt.BorderLayout;
import java.awt.Color;
import java.awt.Font;
import java.awt.GradientPaint;
import java.awt.Graphics2D;
import java.awt.GraphicsEnvironment;
import java.awt.Point;
import java.awt.RenderingHints;
import java.awt.Robot;
import java.awt.color.ColorSpace;
import java.awt.event.InputEvent;
import java.awt.image.BufferedImage;
import java.awt.image.ColorConvertOp;
import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import javax.imageio.ImageIO;
import javax.swing.JButton;
import javax.swing.JFrame;
import javax.swing.JScrollPane;
import javax.swing.JTable;
import javax.swing.JTree;
import javax.swing.SwingUtilities;

/** Prints the hashes of drawn images and, given a display, of a Swing window after a click. Leaves them as files. */
public class Pictures {
    public static void main(String[] args) throws Exception {
        BufferedImage image = new BufferedImage(320, 120, BufferedImage.TYPE_INT_RGB);
        Graphics2D graphics = image.createGraphics();
        graphics.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
        graphics.setPaint(new GradientPaint(0, 0, Color.ORANGE, 320, 120, Color.BLUE));
        graphics.fillOval(5, 5, 310, 110);
        graphics.setColor(Color.WHITE);
        graphics.setFont(new Font("DejaVu Sans", Font.BOLD, 28));
        graphics.drawString("Größe مرحبا fi", 50, 70);
        save(image, "drawing.png");
        save(new ColorConvertOp(ColorSpace.getInstance(ColorSpace.CS_GRAY), null).filter(image, null), "gray.jpg");
        if (!GraphicsEnvironment.isHeadless()) {
            clickInWindow();
        }
    }

    static void save(BufferedImage image, String name) throws IOException {
        ImageIO.write(image, name.substring(name.indexOf('.') + 1), new File(name));
        BufferedImage read = ImageIO.read(new File(name));
        int[] pixels = read.getRGB(0, 0, read.getWidth(), read.getHeight(), null, 0, read.getWidth());
        System.out.println(name + " " + Arrays.hashCode(pixels));
    }

    static void clickInWindow() throws Exception {
        CountDownLatch clicked = new CountDownLatch(1);
        FutureTask<JFrame> shown = new FutureTask<>(() -> {
            JButton button = new JButton("Click me");
            button.setFocusable(false);
            button.addActionListener(event -> {
                button.setText("Clicked");
                clicked.countDown();
            });
            JFrame frame = new JFrame();
            frame.add(button, BorderLayout.NORTH);
            frame.add(new JTree(), BorderLayout.WEST);
            frame.add(new JScrollPane(new JTable(new String[][] {{"Tea", "3"}}, new String[] {"Item", "Price"})));
            frame.setBounds(0, 0, 360, 180);
            frame.setUndecorated(true);
            frame.setFocusableWindowState(false);
            frame.setVisible(true);
            return frame;
        });
        SwingUtilities.invokeLater(shown);
        JFrame frame = shown.get();
        Robot robot = new Robot();
        robot.setAutoWaitForIdle(true);
        robot.waitForIdle();
        Point corner = frame.getLocationOnScreen();
        robot.mouseMove(corner.x + 180, corner.y + 10);
        robot.mousePress(InputEvent.BUTTON1_DOWN_MASK);
        robot.mouseRelease(InputEvent.BUTTON1_DOWN_MASK);
        clicked.await();
        robot.waitForIdle();
        save(robot.createScreenCapture(frame.getBounds()), "window.png");
        frame.dispose();
    }
}
