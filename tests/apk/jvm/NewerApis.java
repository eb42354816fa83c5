import java.io.File;
import java.io.FileInputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.codehaus.mojo.animal_sniffer.ClassListBuilder;
import org.codehaus.mojo.animal_sniffer.SignatureChecker;
import org.codehaus.mojo.animal_sniffer.logging.PrintWriterLogger;

/** NewerApis SIGNATURE CHECKED JAR...: prints what CHECKED uses that neither SIGNATURE nor a JAR has. */
public class NewerApis {
    public static void main(String[] arguments) throws Exception {
        PrintWriterLogger log = new PrintWriterLogger(System.out);
        ClassListBuilder own = new ClassListBuilder(log);
        for (String jar : Arrays.copyOfRange(arguments, 2, arguments.length)) own.process(new File(jar));
        Set<String> ignored = own.getPackages();
        SignatureChecker checker = new SignatureChecker(new FileInputStream(arguments[0]), ignored, log);
        checker.setSourcePath(List.of());
        checker.process(new File(arguments[1]));
    }
}
