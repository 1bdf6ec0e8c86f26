import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import junit.framework.Test;
import junit.framework.TestCase;
import junit.framework.TestFailure;
import junit.framework.TestResult;
import junit.framework.TestSuite;
import org.objectweb.jtests.jms.admin.Admin;

/** Runs every test in Joram's jar, many at a time. Prints "PASSED Class.method" or "FAILED Class.method cause". */
public final class Joram {
    private static final int CONCURRENT_TESTS = 16;
    private static final int SECONDS_PER_TEST = 30;

    public static void main(String[] unused) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(CONCURRENT_TESTS);
        for (TestCase test : tests()) {
            pool.execute(() -> {
                String name = test.getClass().getSimpleName() + "." + test.getName();
                String failure = run(test);
                System.out.println(failure == null ? "PASSED " + name : "FAILED " + name + " " + failure);
            });
        }
        pool.shutdown();
        boolean finished = pool.awaitTermination(10, TimeUnit.MINUTES);
        // A test that failed may have left client threads behind.
        Runtime.getRuntime().halt(finished ? 0 : 1);
    }

    private static List<TestCase> tests() throws Exception {
        List<TestCase> tests = new ArrayList<>();
        var location = Admin.class.getProtectionDomain().getCodeSource().getLocation();
        try (JarFile jar = new JarFile(location.toURI().getPath())) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                if (entry.getName().endsWith("Test.class")) {
                    Class<?> type = Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
                    for (Test test : Collections.list(new TestSuite(type).tests())) {
                        tests.add((TestCase) test);
                    }
                }
            }
        }
        return tests;
    }

    /** Gives the cause of a failure on one line, or null. */
    private static String run(TestCase test) {
        FutureTask<TestResult> running = new FutureTask<>(test::run);
        new Thread(running).start();
        try {
            TestResult result = running.get(SECONDS_PER_TEST, TimeUnit.SECONDS);
            List<TestFailure> failures = Collections.list(result.failures());
            failures.addAll(Collections.list(result.errors()));
            return failures.isEmpty() ? null : failures.get(0).thrownException().toString().replace('\n', ' ');
        } catch (TimeoutException | ExecutionException | InterruptedException e) {
            return e.toString();
        }
    }
}
