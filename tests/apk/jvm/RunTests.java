import org.json.JSONObject;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.notification.Failure;
import org.junit.runner.notification.RunListener;

/** RunTests CLASS...: its last line is JSON, with each test's name and its failure or "passed". */
public class RunTests extends RunListener {
    private final JSONObject outcomes = new JSONObject();

    public static void main(String[] names) throws Exception {
        RunTests listener = new RunTests();
        JUnitCore junit = new JUnitCore();
        junit.addListener(listener);
        for (String name : names) junit.run(Class.forName(name));
        System.out.println("\n" + listener.outcomes);
        System.exit(0);
    }

    @Override
    public void testStarted(Description test) throws Exception {
        outcomes.put(name(test), "passed");
    }

    @Override
    public void testFailure(Failure failure) throws Exception {
        outcomes.put(name(failure.getDescription()), failure.getTrace());
    }

    private static String name(Description test) {
        return test.getDisplayName().split("\\W")[0];
    }
}
