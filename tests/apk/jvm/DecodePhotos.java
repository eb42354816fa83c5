import android.graphics.Bitmap;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.edgederm.classifier.PhotosKt;
import org.junit.Test;
import org.robolectric.RuntimeEnvironment;

/** Writes the model pixels of each file in photos/ to pixels/, and the memory that it took. */
public class DecodePhotos extends OnAPhone {
    @Test
    public void decodePhotos() throws Exception {
        var resolver = RuntimeEnvironment.getApplication().getContentResolver();
        for (String name : new File("photos").list()) {
            // This sets the peak back to what the process holds now.
            Files.writeString(Path.of("/proc/self/clear_refs"), "5");
            long before = peakKilobytes();
            Bitmap photo = PhotosKt.decodePhoto(resolver, uri("photos/" + name));
            Files.write(Path.of("pixels", name), PhotosKt.modelPixels(photo, Integer.getInteger("size")));
            Files.writeString(Path.of("pixels", name + ".kB"), "" + (peakKilobytes() - before));
            photo.recycle();
        }
    }

    private static long peakKilobytes() throws Exception {
        return Long.parseLong(Files.readString(Path.of("/proc/self/status")).split("VmHWM:")[1].split("kB")[0].trim());
    }
}
