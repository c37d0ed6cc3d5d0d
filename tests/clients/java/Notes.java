import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.Namespaced;
import io.fabric8.kubernetes.client.CustomResource;
import io.fabric8.kubernetes.model.annotation.Group;
import io.fabric8.kubernetes.model.annotation.Version;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.reconciler.*;
import java.util.Map;

/** On the Java Operator SDK, whose client watches over WebSockets. */
@ControllerConfiguration
public class Notes implements Reconciler<Notes.Note>, Cleaner<Notes.Note> {
  @Group("clients.example")
  @Version("v1")
  public static class Note extends CustomResource<Map<String, Object>, Void> implements Namespaced {}

  public static void main(String[] arguments) throws InterruptedException {
    var operator = new Operator();
    operator.register(new Notes());
    operator.start();
    Thread.currentThread().join();
  }

  public UpdateControl<Note> reconcile(Note note, Context<Note> context) {
    context.getClient().resource(mapOf(note)).createOr(existing -> null);
    return UpdateControl.noUpdate();
  }

  public DeleteControl cleanup(Note note, Context<Note> context) {
    context.getClient().resource(mapOf(note)).delete();
    return DeleteControl.defaultDelete();
  }

  private static ConfigMap mapOf(Note note) {
    return new ConfigMapBuilder()
        .withNewMetadata()
        .withName(note.getMetadata().getName())
        .withNamespace(note.getMetadata().getNamespace())
        .endMetadata()
        .build();
  }
}
