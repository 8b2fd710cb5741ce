import java.io.ByteArrayInputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many `hadoop fs` commands in one JVM, which takes seconds to start. The folder that is named
 * holds `commands`, a line each with NUL between words, and `stdin`, which each is given. It gains
 * N.out, N.err and N.status for command N.
 */
public class Shell {
    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        // A program that is run from source would find the core-site.xml beside it first.
        Thread.currentThread().setContextClassLoader(ClassLoader.getSystemClassLoader());
        // The log keeps the standard error that it starts with, and so stays out of the results.
        FileSystem.get(new Configuration());
        int number = 0;
        for (String command : Files.readAllLines(folder.resolve("commands"))) {
            System.setIn(new ByteArrayInputStream(Files.readAllBytes(folder.resolve("stdin"))));
            System.setOut(new PrintStream(folder.resolve(number + ".out").toFile(), StandardCharsets.UTF_8));
            System.setErr(new PrintStream(folder.resolve(number + ".err").toFile(), StandardCharsets.UTF_8));
            int status = ToolRunner.run(new Configuration(), new FsShell(), command.split("\0", -1));
            System.out.close();
            System.err.close();
            Files.writeString(folder.resolve(number++ + ".status"), Integer.toString(status & 255));
        }
        System.exit(0);
    }
}
