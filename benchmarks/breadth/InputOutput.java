import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.MessageDigest;
import java.security.Signature;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipInputStream;
import java.util.zip.ZipOutputStream;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Files, loopback sockets, compression and cryptography. */
final class InputOutput {
    static Callable<Long> fileLines(int lines) {
        String[] words = Breadth.words(lines);
        Path file = Path.of("lines.txt");
        return () -> {
            try (BufferedWriter out = Files.newBufferedWriter(file)) {
                for (String word : words) {
                    out.append(word).append(": a line of ordinary length, with an é\n");
                }
            }
            try (BufferedReader in = Files.newBufferedReader(file)) {
                return in.lines().mapToLong(String::length).sum();
            } finally {
                Files.delete(file);
            }
        };
    }

    static Callable<Long> fileTree(int files) throws IOException {
        for (int i = 0; i < files; i++) {
            Files.writeString(Files.createDirectories(Path.of("tree", "d" + i / 20)).resolve("f" + i), "file " + i);
        }
        return () -> {
            long sum = 0;
            try (Stream<Path> paths = Files.walk(Path.of("tree"))) {
                for (Path path : paths.filter(Files::isRegularFile).toList()) {
                    sum += Files.readAllBytes(path).length + path.toFile().length();
                }
            }
            return sum;
        };
    }

    /** One connection, on which so many blocks are sent and acknowledged. */
    private static Callable<Long> exchange(ServerSocketFactory servers, SocketFactory clients, int blocks, int bytes)
            throws IOException {
        ServerSocket server = servers.createServerSocket(0, 0, InetAddress.getLoopbackAddress());
        byte[] block = Breadth.text(bytes);
        return () -> Breadth.inThreads(Thread.ofPlatform(), 2, side -> {
            long sum = 0;
            try (Socket socket = side == 0 ? server.accept() : clients.createSocket(server.getInetAddress(), server.getLocalPort())) {
                socket.setTcpNoDelay(true);
                InputStream in = socket.getInputStream();
                OutputStream out = socket.getOutputStream();
                byte[] received = new byte[bytes];
                for (int i = 0; i < blocks; i++) {
                    if (side == 0) {
                        out.write(received[in.readNBytes(received, 0, bytes) - 1]);
                    } else {
                        out.write(block);
                        sum += in.read();
                    }
                }
            }
            return sum;
        });
    }

    static Callable<Long> sockets(int blocks) throws IOException {
        return exchange(ServerSocketFactory.getDefault(), SocketFactory.getDefault(), blocks, 4096);
    }

    static Callable<Long> tls(int blocks) throws Exception {
        char[] password = "breadth".toCharArray();
        KeyStore keys = KeyStore.getInstance(Path.of(System.getProperty("keys")).toFile(), password);
        KeyManagerFactory identity = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        identity.init(keys, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(keys);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(identity.getKeyManagers(), trust.getTrustManagers(), null);
        return exchange(context.getServerSocketFactory(), context.getSocketFactory(), blocks, 16000);
    }

    static Callable<Long> zip(int entries) {
        byte[] content = Breadth.text(4000);
        return () -> {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (ZipOutputStream out = new ZipOutputStream(bytes)) {
                for (int i = 0; i < entries; i++) {
                    out.putNextEntry(new ZipEntry("entry" + i));
                    out.write(content);
                }
            }
            long sum = 0;
            try (ZipInputStream in = new ZipInputStream(new ByteArrayInputStream(bytes.toByteArray()))) {
                while (in.getNextEntry() != null) {
                    sum += in.readAllBytes().length;
                }
            }
            return sum;
        };
    }

    static Callable<Long> digests(int bytes) {
        byte[] message = Breadth.text(bytes);
        return () -> {
            long sum = 0;
            for (String algorithm : new String[] {"MD5", "SHA-1", "SHA-256", "SHA-512", "SHA3-256"}) {
                MessageDigest digest = MessageDigest.getInstance(algorithm);
                for (int i = 0; i < 100; i++) {
                    sum += digest.digest(message)[0];
                }
            }
            return sum;
        };
    }

    static Callable<Long> ciphers(int bytes) {
        byte[] message = Breadth.text(bytes);
        byte[] key = Breadth.text(32);
        return () -> {
            Cipher gcm = Cipher.getInstance("AES/GCM/NoPadding");
            Cipher cbc = Cipher.getInstance("AES/CBC/PKCS5Padding");
            Cipher chacha = Cipher.getInstance("ChaCha20-Poly1305");
            long sum = 0;
            for (byte i = 0; i < 100; i++) {
                byte[] nonce = Arrays.copyOf(new byte[] {i}, 12);
                gcm.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "AES"), new GCMParameterSpec(128, nonce));
                cbc.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "AES"), new IvParameterSpec(Arrays.copyOf(nonce, 16)));
                chacha.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "ChaCha20"), new IvParameterSpec(nonce));
                sum += gcm.doFinal(message)[bytes] + cbc.doFinal(message)[bytes] + chacha.doFinal(message)[bytes];
            }
            return sum;
        };
    }

    static Callable<Long> signatures(int count) throws Exception {
        String[] algorithms = {"SHA256withRSA", "SHA256withECDSA", "Ed25519"};
        KeyPair[] keys = new KeyPair[3];
        for (int i = 0; i < 3; i++) {
            keys[i] = KeyPairGenerator.getInstance(new String[] {"RSA", "EC", "Ed25519"}[i]).generateKeyPair();
        }
        byte[] message = Breadth.text(100);
        return () -> {
            long valid = 0;
            for (int i = 0; i < 3 * count; i++) {
                Signature signature = Signature.getInstance(algorithms[i % 3]);
                signature.initSign(keys[i % 3].getPrivate());
                signature.update(message);
                byte[] signed = signature.sign();
                signature.initVerify(keys[i % 3].getPublic());
                signature.update(message);
                valid += signature.verify(signed) ? 1 : 0;
            }
            return valid;
        };
    }
}
