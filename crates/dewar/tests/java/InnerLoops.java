import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.zip.Adler32;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;
import java.util.zip.Checksum;
import javax.crypto.Cipher;
import javax.crypto.spec.ChaCha20ParameterSpec;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Arithmetic, checksums, digests, ciphers and Base64, whose inner loops Rust replaces. Each group folds its results on
 * seeded input into one number. The expected ones are what the Java methods give, as {@code java -Xint} shows.
 */
public class InnerLoops {
    static Random random;
    static long folded;

    static void fold(long value) {
        folded = Long.rotateLeft(folded, 7) * 31 + value;
    }

    static void fold(byte[] bytes) {
        for (byte value : bytes) fold(value);
    }

    static void fold(BigInteger value) {
        fold(value.toByteArray());
    }

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }

    /** Runs of ones make the longest carries. */
    static BigInteger number(int bits) {
        BigInteger ones = BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE);
        return random.nextInt(3) == 0 ? ones : new BigInteger(bits, random).setBit(bits - 1);
    }

    static void bigIntegers() {
        for (int bits = 1; bits < 5000; bits += 1 + bits / 40) {
            BigInteger a = number(bits), b = number(1 + random.nextInt(3000));
            fold(a.multiply(b));
            fold(a.pow(2));
            fold(a.shiftLeft(bits % 70).add(a.shiftRight(bits % 67)));
            fold(b.modPow(number(40), a.setBit(0)));
            fold(a.setBit(0).subtract(BigInteger.ONE).modPow(number(9), a.setBit(0)));
            fold(a.divide(b).add(b.gcd(a)));
        }
        // Past the size at which Montgomery's reduction goes a digit at a time.
        fold(number(17_000).modPow(number(8), number(16_500).setBit(0)));
    }

    static void checksums() {
        for (Supplier<Checksum> maker : List.<Supplier<Checksum>>of(CRC32::new, CRC32C::new, Adler32::new)) {
            Checksum sum = maker.get();
            for (int length = 0; length < 20_000; length += 1 + length / 8) {
                byte[] data = bytes(length + 9);
                sum.update(data, length % 9, length);
                sum.update(-length);
                sum.update(ByteBuffer.allocateDirect(data.length).put(data).position(length % 9));
                fold(sum.getValue());
            }
            Check.fails(ArrayIndexOutOfBoundsException.class, () -> sum.update(new byte[4], 2, 3));
        }
    }

    static void digests() throws Exception {
        for (String name : List.of("MD5", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512", "SHA-512/256")) {
            MessageDigest digest = MessageDigest.getInstance(name);
            for (int length = 0; length < 600; length += 1 + length / 20) {
                digest.update(bytes(length + 5), length % 5, length);
                fold(((MessageDigest) digest.clone()).digest());
                fold(digest.digest(bytes(length / 2)));
            }
        }
    }

    static Cipher cipher(String name, int direction, byte[] key, byte[] start) throws Exception {
        Cipher cipher = Cipher.getInstance(name);
        var parameters = name.contains("ECB") ? null
            : name.contains("GCM") ? new GCMParameterSpec(128, start, 0, 12)
            : new IvParameterSpec(start, 0, cipher.getBlockSize());
        cipher.init(direction, new SecretKeySpec(key, name.split("/")[0]), parameters);
        return cipher;
    }

    static void ciphers() throws Exception {
        for (String name : List.of("AES/ECB/PKCS5Padding", "AES/CBC/PKCS5Padding", "AES/CTR/NoPadding", "AES/GCM/NoPadding",
                "DES/CBC/PKCS5Padding", "DES/CTR/NoPadding")) {
            for (int length = 0; length < 3000; length += 1 + length / 6) {
                byte[] key = bytes(name.startsWith("DES") ? 8 : 16 + 8 * (length % 3)), start = bytes(16), plain = bytes(length);
                // The counter is about to carry through this many bytes.
                Arrays.fill(start, length % 17, 16, (byte) -1);
                Cipher encrypter = cipher(name, Cipher.ENCRYPT_MODE, key, start);
                byte[] buffer = new byte[length + 40];
                int cut = length / 3, size = encrypter.update(plain, 0, cut, buffer, 3);
                size += encrypter.doFinal(plain, cut, length - cut, buffer, 3 + size);
                fold(buffer);
                int to = length % 6;
                size = cipher(name, Cipher.DECRYPT_MODE, key, start).doFinal(buffer, 3, size, buffer, to);
                Check.equal(plain, Arrays.copyOfRange(buffer, to, to + size));
            }
        }
    }

    static void chaCha() throws Exception {
        for (int length = 0; length < 3000; length += 1 + length / 6) {
            Cipher cipher = Cipher.getInstance("ChaCha20");
            // Some of these counters wrap.
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(32), "ChaCha20"), new ChaCha20ParameterSpec(bytes(12), 9 - length % 50));
            fold(cipher.doFinal(bytes(length)));
        }
    }

    static void poly1305() throws Exception {
        for (int length = 0; length < 3000; length += 1 + length / 20) {
            byte[] key = bytes(32), plain = bytes(length), header = bytes(length / 2);
            // Bytes that are all ones make the most carries.
            if (length % 2 == 0) Arrays.fill(header, (byte) -1);
            Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key, "ChaCha20"), new IvParameterSpec(bytes(12)));
            cipher.updateAAD(header);
            if (length > 2) fold(cipher.update(plain, 0, length / 3));
            fold(cipher.doFinal(plain));
        }
    }

    static void base64() {
        var encoders = List.of(Base64.getEncoder(), Base64.getUrlEncoder().withoutPadding(), Base64.getMimeEncoder());
        var decoders = List.of(Base64.getDecoder(), Base64.getUrlDecoder(), Base64.getMimeDecoder());
        for (int kind = 0; kind < encoders.size(); kind++) {
            for (int length = 0; length < 600; length += 1 + length / 50) {
                byte[] plain = bytes(length), text = encoders.get(kind).encode(plain), inPlace = text.clone();
                fold(text);
                Check.equal(plain, decoders.get(kind).decode(text));
                fold(decoders.get(kind).decode(inPlace, inPlace));
                fold(inPlace);
                if (length > 0) text[random.nextInt(text.length)] = (byte) "=-/@[`{:\u00c1".charAt(length % 9);
                try {
                    fold(decoders.get(kind).decode(text));
                } catch (IllegalArgumentException refusal) {
                    fold(refusal.getMessage().hashCode());
                }
            }
        }
    }

    static void check(long expected, Check.Action group) throws Throwable {
        random = new Random(1);
        folded = 0;
        group.run();
        Check.equal(expected, folded);
    }

    public static void main(String[] args) throws Throwable {
        check(7878648641091271937L, InnerLoops::bigIntegers);
        check(4265522433193107985L, InnerLoops::checksums);
        check(-3608060709712108826L, InnerLoops::digests);
        check(8134512571391165118L, InnerLoops::ciphers);
        check(-5097368489565711962L, InnerLoops::chaCha);
        check(-5117735033047290605L, InnerLoops::poly1305);
        check(-8769044597684016968L, InnerLoops::base64);
        Check.done();
    }
}
