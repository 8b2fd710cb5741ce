import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many streaming jobs in one JVM, which takes seconds to start. In the file that is named, NUL
 * parts a job's arguments and two NULs part jobs. A line with its exit status ends each job's log.
 */
public class Jobs {
    public static void main(String[] arguments) throws Exception {
        for (String job : Files.readString(Path.of(arguments[0]), StandardCharsets.UTF_8).split("\0\0")) {
            int status = ToolRunner.run(new StreamJob(), job.split("\0"));
            // A cached file system would keep this job's block size.
            FileSystem.closeAll();
            System.err.println("The job's exit status: " + status);
        }
        System.exit(0);
    }
}
