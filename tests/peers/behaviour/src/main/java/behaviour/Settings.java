package behaviour;

import java.util.Locale;
import java.util.Objects;

/** All that the suite is told, through system properties. */
final class Settings {
    static final String URL = required("url");
    /** Another gateway on the same broker. */
    static final String SECOND_URL = System.getProperty("behaviour.second-url", URL);
    static final Target TARGET = Target.valueOf(required("target").toUpperCase(Locale.ROOT));
    static final String USER = required("user");
    static final String PASSWORD = required("password");
    /** A user with no rights to destinations under "denied.". */
    static final String LIMITED_USER = required("limited-user");
    static final String LIMITED_PASSWORD = required("limited-password");
    /** How long to wait for something that should happen. A whole test gets three times as long. */
    static final long PATIENCE_MS = 1000L * Integer.getInteger("behaviour.patience", 20);

    private Settings() {}

    private static String required(String name) {
        return Objects.requireNonNull(System.getProperty("behaviour." + name), "-Dbehaviour." + name + " is missing");
    }
}
