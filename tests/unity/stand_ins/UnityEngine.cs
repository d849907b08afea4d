// As much of the engine as the package calls. Objects form a hierarchy; nothing rotates, falls or is drawn.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Web.Script.Serialization;

namespace UnityEngine
{
    public class Object
    {
        public string name;
        public HideFlags hideFlags;
        public static void DontDestroyOnLoad(Object target) { }
    }

    public class GameObject : Object
    {
        public static readonly List<GameObject> All = new List<GameObject>();
        readonly List<Component> m_Components = new List<Component>();

        public GameObject(string name)
        {
            this.name = name;
            transform = AddComponent<Transform>();
            All.Add(this);
        }

        public Transform transform { get; }
        public bool activeSelf { get; private set; } = true;
        public void SetActive(bool value) => activeSelf = value;
        public static GameObject CreatePrimitive(PrimitiveType type) => new GameObject($"{type}").AddComponent<Renderer>().gameObject;

        public T AddComponent<T>() where T : Component
        {
            var component = Activator.CreateInstance<T>();
            component.gameObject = this;
            m_Components.Add(component);
            return component;
        }

        public T[] GetComponents<T>() => m_Components.OfType<T>().ToArray();
        public T GetComponent<T>() => GetComponents<T>().FirstOrDefault();
        public T GetComponentInChildren<T>(bool includeInactive) => GetComponentsInChildren<T>(includeInactive).FirstOrDefault();

        public T GetComponentInParent<T>(bool includeInactive) =>
            GetComponent<T>() ?? (transform.parent == null ? default : transform.parent.gameObject.GetComponentInParent<T>(includeInactive));

        public T[] GetComponentsInChildren<T>(bool includeInactive) => GetComponents<T>().Concat(
            transform.Cast<Transform>().Where(child => includeInactive || child.gameObject.activeSelf)
                .SelectMany(child => child.GetComponentsInChildren<T>(includeInactive))).ToArray();
    }

    public class Component : Object
    {
        public GameObject gameObject { get; internal set; }
        public string tag { get; set; }
        public Transform transform => gameObject.transform;
        public T GetComponent<T>() => gameObject.GetComponent<T>();
        public T[] GetComponents<T>() => gameObject.GetComponents<T>();
        public T GetComponentInParent<T>() => TryGetComponent<T>(out var own) || transform.parent == null ? own : transform.parent.GetComponentInParent<T>();
        public bool TryGetComponent<T>(out T component) => (component = GetComponent<T>()) != null;
        public T[] GetComponentsInChildren<T>(bool includeInactive = false) => gameObject.GetComponentsInChildren<T>(includeInactive);
    }

    public class Transform : Component, IEnumerable
    {
        public Transform parent { get; private set; }
        public Vector3 position, localPosition, localScale;
        public Quaternion rotation, localRotation;
        public void SetParent(Transform parent, bool worldPositionStays) => this.parent = parent;
        public bool IsChildOf(Transform other) => this == other || (parent?.IsChildOf(other) ?? false);
        public void Rotate(Vector3 axis, float angle) { }
        public IEnumerator GetEnumerator() => GameObject.All.Select(each => each.transform).Where(each => each.parent == this).GetEnumerator();
    }

    public class Behaviour : Component { public bool enabled = true; }
    public class MonoBehaviour : Behaviour { }
    public class Light : Behaviour { public LightType type; }
    public class Camera : Behaviour { public CameraClearFlags clearFlags; public Color backgroundColor; public float farClipPlane; }
    public class Renderer : Component { public Material sharedMaterial; }
    public class Material : Object { public Material(Material source) { } public Color color; }
    public class Rigidbody : Component { public Vector3 velocity, angularVelocity; public float sleepThreshold; }

    public struct Vector2 { public float x, y; }

    public struct Vector3
    {
        public float x, y, z;
        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);
        public static Vector3 zero => default;
        public static Vector3 one => new Vector3(1, 1, 1);
        public static Vector3 right => new Vector3(1, 0, 0);
        public static Vector3 forward => new Vector3(0, 0, 1);
        public static Vector3 operator +(Vector3 a, Vector3 b) => new Vector3(a.x + b.x, a.y + b.y, a.z + b.z);
        public static Vector3 operator -(Vector3 a, Vector3 b) => a + -1 * b;
        public static Vector3 operator *(float d, Vector3 a) => new Vector3(d * a.x, d * a.y, d * a.z);
    }

    public struct Quaternion
    {
        public float x, z;
        public static Quaternion identity => default;
        public static Quaternion Euler(float x, float y, float z) => default;
        public static Quaternion LookRotation(Vector3 forward) => default;
    }

    public struct Color { public Color(float r, float g, float b) { } public static Color black, yellow; }
    public enum HideFlags { None, HideInHierarchy }
    public enum RuntimeInitializeLoadType { BeforeSceneLoad }
    public enum PrimitiveType { Sphere, Cube }
    public enum LightType { Directional }
    public enum CameraClearFlags { SolidColor }
    public enum RuntimePlatform { LinuxEditor, OSXEditor, WindowsEditor }

    public static class Mathf
    {
        public static float Abs(float f) => Math.Abs(f);
        public static float Max(float a, float b) => Math.Max(a, b);
        public static float Sign(float f) => f < 0 ? -1 : 1;
        public static float Clamp(float value, float min, float max) => Math.Min(Math.Max(value, min), max);
    }

    public static class Random { public static float Range(float minInclusive, float maxInclusive) => minInclusive; }

    public static class Application
    {
        public static bool isPlaying, isBatchMode, runInBackground;
        public static RuntimePlatform platform;
        public static bool IsPlaying(Object obj) => isPlaying;
        public static void Quit(int exitCode) { }
    }

    public static class Debug
    {
        public static readonly List<string> Messages = new List<string>(), Errors = new List<string>();
        public static void Log(object message) => Messages.Add($"{message}");
        public static void LogWarning(object message) => Errors.Add($"{message}");
        public static void LogError(object message, Object context = null) => Errors.Add($"{message}");
    }

    public static class JsonUtility
    {
        public static string ToJson(object obj) => new JavaScriptSerializer().Serialize(obj);
        public static T FromJson<T>(string json) => new JavaScriptSerializer().Deserialize<T>(json);
    }

    public class AddComponentMenu : Attribute { public AddComponentMenu(string menuName) { } }
    public class DefaultExecutionOrder : Attribute { public DefaultExecutionOrder(int order) { } }
    public class RequireComponent : Attribute { public RequireComponent(Type requiredComponent) { } }
    public class TooltipAttribute : Attribute { public TooltipAttribute(string tooltip) { } }
    public class MinAttribute : Attribute { public MinAttribute(float min) { } }
    public class RangeAttribute : Attribute { public RangeAttribute(float min, float max) { } }
    public class RuntimeInitializeOnLoadMethodAttribute : Attribute { public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType loadType) { } }
    public class DisallowMultipleComponent : Attribute { }
    public class HideInInspector : Attribute { }
    public class SerializeField : Attribute { }
}
