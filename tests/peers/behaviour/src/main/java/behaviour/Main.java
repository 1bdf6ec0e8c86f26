package behaviour;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.TestSource;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * Runs the suite, many tests at a time, and prints each failure with its cause. The only argument is optional: a
 * regular expression to find in "Class.method". Settings names the system properties.
 */
public final class Main implements TestExecutionListener {
    private static final int CONCURRENT_TESTS = 20;
    /** These report the failures that the tests cause on purpose. */
    private static final List<String> EXPECTED_NOISE = List.of(
            "org.apache.activemq.transport.failover",
            "org.apache.activemq.ActiveMQMessageConsumer",
            "org.apache.camel",
            "org.springframework.jms.listener");
    private int passed;
    private int failed;

    public static void main(String[] arguments) {
        for (String logger : EXPECTED_NOISE) {
            System.setProperty("org.slf4j.simpleLogger.log." + logger, "off");
        }
        Pattern wanted = Pattern.compile(arguments.length > 0 ? arguments[0] : "");
        PostDiscoveryFilter filter = test -> FilterResult.includedIf(wanted.matcher(name(test.getSource())).find());
        String threads = Integer.toString(CONCURRENT_TESTS);
        var request = LauncherDiscoveryRequestBuilder.request()
                .selectors(DiscoverySelectors.selectPackage(Main.class.getPackageName()))
                .filters(filter)
                .configurationParameters(Map.of(
                        "junit.jupiter.execution.parallel.enabled", "true",
                        "junit.jupiter.execution.parallel.mode.default", "concurrent",
                        "junit.jupiter.execution.parallel.config.strategy", "fixed",
                        "junit.jupiter.execution.parallel.config.fixed.parallelism", threads,
                        "junit.jupiter.execution.parallel.config.fixed.max-pool-size", "" + 2 * CONCURRENT_TESTS,
                        "junit.jupiter.execution.timeout.default", 3 * Settings.PATIENCE_MS + " ms",
                        "junit.jupiter.execution.timeout.thread.mode.default", "separate_thread"))
                .build();
        Main report = new Main();
        LauncherFactory.create().execute(request, report);
        System.out.printf("%d passed, %d failed%n", report.passed, report.failed);
        // A test that timed out may have left client threads behind.
        Runtime.getRuntime().halt(report.failed == 0 && report.passed > 0 ? 0 : 1);
    }

    private static String name(Optional<TestSource> source) {
        return source.orElse(null) instanceof MethodSource method
                ? method.getJavaClass().getSimpleName() + "." + method.getMethodName()
                : "";
    }

    @Override
    public synchronized void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (result.getStatus() == TestExecutionResult.Status.SUCCESSFUL) {
            passed += test.isTest() ? 1 : 0;
            return;
        }
        failed++;
        String variant = test.getDisplayName().endsWith("()") ? "" : " " + test.getDisplayName();
        System.out.println("FAILED " + name(test.getSource()) + variant);
        result.getThrowable().ifPresent(Main::describe);
    }

    private static void describe(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            System.out.println("    " + cause);
            Arrays.stream(cause.getStackTrace())
                    .filter(frame -> frame.getClassName().startsWith(Main.class.getPackageName() + "."))
                    .filter(frame -> !frame.getClassName().equals(Main.class.getName()))
                    .forEach(frame -> System.out.println("        at " + frame));
        }
    }
}
