package dewar;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Marks a method that runs from entry to return with no safepoint: no collection starts, and no object moves. Every
 * thread that needs a safepoint waits for it, so keep it short.
 *
 * <p>The mark counts in classes on {@code -Xbootclasspath/a}, to which Dewar supplies this annotation at run time.
 *
 * <p>The first call checks the method and all that it may call, and initializes the classes that they use. It throws
 * a {@link VerifyError} with the reason if one of them
 *
 * <ul>
 *   <li>allocates, throws, catches, locks, uses {@code invokedynamic} or is native, or
 *   <li>calls a method that lacks this mark or can be overridden.
 * </ul>
 *
 * <p>An implicit exception, such as a null access or a stack overflow, ends the VM with a report and status 1.
 */
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface Uninterruptible {}
